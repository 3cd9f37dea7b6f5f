// Empty is the least that a Go program takes to start.
package main

func main() {}
