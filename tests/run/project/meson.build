project('dot', 'c')
shared_library('dot', 'dot.c', dependencies: dependency('cblas'))
