"""What the recurrent classifiers share, whatever their neurons.

A network is a torch module with a `state_size`. It maps inputs, (steps, rows, channels), and a
state, (rows, state_size), which is 0 at rest, to three things: the logits, (steps, rows, labels),
the next state, and, unless it is training, the hidden activity, (steps, rows, layers, neurons).
"""
