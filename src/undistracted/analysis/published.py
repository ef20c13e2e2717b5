"""Numbers that others have published. None of them is ours."""

# Hauri and Zenke, Table 2 and section 5.1, which quote DreamerV3 from Hafner et al. (2023), and DreamerPro
# from Kauvar et al. (2023). Random play is from Crafter's scoreboard.
CRAFTER: dict[str, dict[str, tuple[float, float]]] = {
    "dreamer_v3": {"score": (14.5, 1.6), "final_return": (11.7, 1.9)},
    "dreamer_pro": {"score": (4.7, 0.5)},
    "mudreamer": {"score": (7.3, 2.6), "final_return": (5.6, 1.6)},
    "dreamer_cdp": {"score": (16.2, 2.1), "final_return": (9.8, 0.4)},
    "cdp_no_reward_gradient": {"score": (12.7, 1.6)},
    "cdp_no_kl": {"score": (6.3, 1.9)},
    "cdp_no_prediction": {"score": (3.2, 1.2)},
    "random": {"score": (1.6, 0.0), "final_return": (2.1, 1.3)},
}

# DePre's Table 1, as printed: mean and spread of the return over 3 seeds. Its columns are these:
CONTROL_COLUMNS = (
    *((task, "natural") for task in ("cheetah_run", "walker_walk", "cartpole_swingup")),
    *((task, "natural") for task in ("pendulum_swingup", "reacher_easy", "cup_catch")),
    *((task, "random") for task in ("cheetah_run", "cartpole_swingup")),
)
CONTROL = {
    "dbc": ((122, 4), (74, 41), (181, 48), (26, 46), (305, 470), (0, 0), (37, 3), (268, 167)),
    "denoised_mdp": ((71, 18), (113, 26), (73, 2), (0, 0), (83, 33), (0, 0), (118, 41), (149, 38)),
    "dreamer_v1": ((42, 9), (68, 31), (109, 46), (0, 0), (129, 188), (68, 31), (118, 41), (149, 38)),
    "dreamer_v2": ((118, 51), (39, 29), (137, 78), (0, 0), (0, 0), (0, 0), (155, 103), (144, 38)),
    "spr": ((45, 59), (37, 6), (150, 21), (7, 10), (100, 78), (99, 1), (105, 32), (201, 18)),
    "tia": ((20, 14), (80, 52), (118, 11), (0, 0), (115, 161), (237, 411), (16, 7), (75, 2)),
    "tpc": ((42, 37), (30, 9), (106, 27), (25, 35), (16, 3), (237, 334), (59, 10), (132, 97)),
    "vsg": ((56, 14), (232, 43), (139, 10), (0, 0), (12, 17), (0, 0), (127, 79), (139, 10)),
    "iso_dream": ((10, 4), (250, 48), (99, 50), (0, 0), (12, 3), (0, 0), (5, 2), (56, 27)),
    "depre": ((263, 11), (454, 60), (658, 62), (40, 57), (308, 222), (333, 576), (248, 33), (572, 110)),
}
# By column, the cells that repeat another cell of the table; for TIA and TPC, only in the mean.
CONTROL_REPEATS = {"denoised_mdp": (6, 7), "dreamer_v1": (1, 5, 6, 7), "vsg": (2, 7), "tia": (5,), "tpc": (5,)}
DEPRE_BASELINES = ("dreamer_v1", "dreamer_v2", "tia", "denoised_mdp", "vsg", "iso_dream", "tpc", "dbc", "spr")
STEPS = 1_000_000  # of both papers
CRAFTER_SEEDS, CONTROL_SEEDS = 7, 3  # of each paper's own runs


def result(method: str, task: str, background: str, crafter_column: str) -> tuple[float, float] | None:
    """The mean and spread over seeds."""
    if task == "crafter":
        return CRAFTER.get(method, {}).get(crafter_column)
    return dict(zip(CONTROL_COLUMNS, CONTROL.get(method, ()))).get((task, background))
