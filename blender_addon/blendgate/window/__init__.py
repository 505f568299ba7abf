"""The artist's window as a peer of the project: its edits are taken in, and the agents' are delivered to it."""
