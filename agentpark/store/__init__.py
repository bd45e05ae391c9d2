"""The journal, memory and requests for a person. All SQL is here."""
