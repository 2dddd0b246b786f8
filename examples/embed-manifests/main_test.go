package main

func Example() {
	main()
	// Output:
	// shop/api changed: "" becomes "backend api\n  server s0 192.0.2.1:8080\n"
	// shop/web changed: "" becomes "backend web\n  server s0 192.0.2.2:8080\n"
	// shop/api changed: "  server s0 192.0.2.1:8080\n" becomes "  server s0 192.0.2.9:8080\n"
	// backend api
	//   server s0 192.0.2.9:8080
	// backend web
	//   server s0 192.0.2.2:8080
}
