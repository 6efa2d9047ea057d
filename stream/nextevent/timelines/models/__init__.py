"""The models of timelines. They predict first occurrences, from the population's rules alone."""
