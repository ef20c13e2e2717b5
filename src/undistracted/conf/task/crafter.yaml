# @package _global_
suite: crafter
