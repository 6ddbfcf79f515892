"""A party on its own host: enrolment, connections and its traffic log."""
