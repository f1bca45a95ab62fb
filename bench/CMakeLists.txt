gpuwhy_add_traced_program(storm storm.c)
gpuwhy_add_traced_program(replicas replicas.c)
gpuwhy_add_traced_program(victim victim.c)
