from strainforge_host.cli import main

raise SystemExit(main())
