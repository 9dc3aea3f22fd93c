"""The benchmark: whose metrics agree best with people, given the same rows and judge."""
