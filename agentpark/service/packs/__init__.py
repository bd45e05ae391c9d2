"""Packs: graphs, tools, skills, nodes and plugins as archives that people hand to each other."""
