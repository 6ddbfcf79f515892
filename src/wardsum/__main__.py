import sys

from wardsum.cli import main

sys.exit(main())
