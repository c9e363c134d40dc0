"""CIFDM: the classifier, its networks, its losses and its training steps."""
