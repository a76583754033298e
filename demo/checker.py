"""A reward function as verl calls one. It looks reasonable, and the README's audit shows what is wrong with it."""


def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    """Give 1 if the right answer is in the response, and 0 otherwise."""
    return float(ground_truth in solution_str)
