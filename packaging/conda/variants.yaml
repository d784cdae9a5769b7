# The packaged wheels are built once for each of these. buildcfg itself suits any Python.
python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
