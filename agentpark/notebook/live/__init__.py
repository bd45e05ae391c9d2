"""The live driver: marimo runs the cells, and each node is a card that follows the journal."""
