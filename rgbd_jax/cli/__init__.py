"""The commands, one thin file each. They import what they need only when they run."""
