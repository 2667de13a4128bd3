"""The whole product at work for half an hour, with kills. `./dev soak --help` has the options.

pipeline.py declares the work, server.py keeps a server alive between kills, readers.py reads all the while, gauges.py
takes samples, level.py judges them, verify.py compares the end with the source, and run.py sets the pace.
"""
