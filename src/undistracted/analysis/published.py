"""Numbers that others have published. None of them is ours."""

from typing import NamedTuple


class Published(NamedTuple):
    score: str
    reward: str = ""


# Hauri and Zenke, Table 2 and section 5.1, which quote DreamerV3 from Hafner et al. (2023), and DreamerPro
# and Curious Replay from Kauvar et al. (2023). Random play is from Crafter's scoreboard.
CRAFTER = {
    "dreamer_v3": Published("14.5 ± 1.6", "11.7 ± 1.9"),
    "dreamer_pro": Published("4.7 ± 0.5"),
    "mudreamer": Published("7.3 ± 2.6", "5.6 ± 1.6"),
    "dreamer_cdp": Published("16.2 ± 2.1", "9.8 ± 0.4"),
    "cdp_no_reward_gradient": Published("12.7 ± 1.6"),
    "cdp_no_kl": Published("6.3 ± 1.9"),
    "cdp_no_prediction": Published("3.2 ± 1.2"),
    "random": Published("1.6 ± 0.0", "2.1 ± 1.3"),
}
CRAFTER_T_TEST = "p = 0.10"  # Dreamer-CDP's score against DreamerV3's
