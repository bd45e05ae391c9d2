"""The HTTP server: thin routes over the service layer, one guard in front of them, and the web pages."""
