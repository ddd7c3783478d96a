"""Data poisoning that raises the cost of recourse, after Artelt, Sharma, Lecué and Hammer (2024).

The cost of recourse is the norm of the smallest change that gets a person the favorable outcome. Poison is a
set of training points that are added with the unfavorable label. The paper's claims are proved or refuted in
general, checked exactly on one training set, or tried by simulation.
"""
