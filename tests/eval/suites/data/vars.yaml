who: Jo
