"""Cost models, and extractors that choose one e-node for each e-class of a snapshot."""
