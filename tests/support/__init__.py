"""What the tests share. No test is in here, and no test file imports another."""
