"""The probes of the engine suite, one module a side, so that neither process imports the other."""
