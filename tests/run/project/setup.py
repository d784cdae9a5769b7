from setuptools import Extension, setup

setup(name="start", version="1", ext_modules=[Extension("start", ["start.c"], libraries=["cuda"])])
