# Learn from recordings alone, whoever flew them: from nothing, or from a bundle with --init.
update: all_candidate
states: 4000
optimiser:
  learning_rate: 5.0e-4
