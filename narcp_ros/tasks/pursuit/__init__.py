"""The pursuit task: states, errors, actions, scenarios and scores. Needs numpy only."""
