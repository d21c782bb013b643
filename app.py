"""Open the playground: python app.py --help"""

from app.cli import main

if __name__ == "__main__":
    main()
