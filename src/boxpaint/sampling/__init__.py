"""From layouts and options to pictures: the plan, the sampler and each picture's labels."""
