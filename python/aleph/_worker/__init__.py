"""What runs inside the sandbox. The server trusts none of it."""
