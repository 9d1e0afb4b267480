"""Ranked tables and offline HTML pages, generated from run directories alone."""
