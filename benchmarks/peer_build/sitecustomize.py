"""On PYTHONPATH while pip builds PyRadiomics 3.0.1, whose setup script uses two names that Python has dropped."""

import configparser

configparser.SafeConfigParser = configparser.ConfigParser
configparser.ConfigParser.readfp = configparser.ConfigParser.read_file
