"""Runs readers of format version 1: a Llama decoder that writes the verbs one by one."""
