"""`python -m steinhaus`."""

from steinhaus.cli import main

if __name__ == "__main__":
    main()
