{old: 1.1, new: 0.9}
