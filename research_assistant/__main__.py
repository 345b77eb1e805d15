from research_assistant.cli import main

main()
