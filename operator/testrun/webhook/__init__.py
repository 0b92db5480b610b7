"""The sidecar that receives GitHub deliveries."""
