from hsrnn_dist.cli import main

main()
