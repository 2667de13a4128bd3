"""Types of arguments, for argparse."""


def positive(kind):
    def number(text):
        if not kind(text) > 0:
            raise ValueError
        return kind(text)

    number.__name__ = f"positive {kind.__name__}"
    return number
