"""Reads data files and data frames, in the many forms in which people save them.

`formats` turns a file into a `Grid` of raw cells. A `Table` then reads each column when it is first needed:
`ColumnReader` gives the distinct `Cells` their values, and returns a `Column`. Wherever a cell has two
ordinary readings, the reader makes a `Guess`, and the gate in `calling` tries both.
"""
