"""Real servers on loopback ports, and stand-ins that make trouble in front of them."""
