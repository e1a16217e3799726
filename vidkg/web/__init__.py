"""`vidkg serve`: the web app, its JSON API and the SPARQL endpoint, as a thin layer on Library."""
