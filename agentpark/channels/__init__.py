"""Chat services behind one contract. A plugin adds one with a subclass of `Channel` in its channels/ folder."""

from agentpark.channels.contract import Account, Attachment, Button, Channel, ChannelError, Inbound, Recipient, Talk

__all__ = ["Account", "Attachment", "Button", "Channel", "ChannelError", "Inbound", "Recipient", "Talk"]
