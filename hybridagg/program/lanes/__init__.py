"""Large groups of linked instances, which run as lanes of one template for each aggregate.

`choice` decides which do, `sorts` lowers them, `template` makes the code and the recurrences of
each sort, and `groups` lays out the registers and the links as data for `engine.core.linked`.
"""
