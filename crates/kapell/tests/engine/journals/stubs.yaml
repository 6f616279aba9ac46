ask: stored
last: after
