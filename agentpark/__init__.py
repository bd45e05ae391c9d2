"""AgentPark."""
