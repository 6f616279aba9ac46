package main

import (
	"log"
	"net/http"
)

func routes(ledger *Ledger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charges", ledger.create)
	return mux
}

func main() {
	log.Fatal(http.ListenAndServe(":6000", routes(NewLedger())))
}
