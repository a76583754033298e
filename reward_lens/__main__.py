from reward_lens.cli.main import main

main()
