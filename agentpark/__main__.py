"""`python -m agentpark` is the `agentpark` command."""

from agentpark.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
