gpuwhy_add_traced_program(storm storm.c)
