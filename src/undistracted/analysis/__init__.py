"""Scores, statistics, tables and figures. Reads run folders only, and never imports torch."""
