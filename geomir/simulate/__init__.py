"""Scenes and labels whose truth is known, written in the formats that real ones come in."""
