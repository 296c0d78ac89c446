"""For pip, which installs the Python API and the command line. colcon builds the nodes from CMakeLists.txt."""

from setuptools import setup

setup()
