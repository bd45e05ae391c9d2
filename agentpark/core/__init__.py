"""What every layer shares: messages, errors, the node contract and the park."""
