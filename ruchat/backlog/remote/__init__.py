"""Workers on other machines, through NATS JetStream."""
