"""Common given names, in lower case. Those that are ordinary words or places are left out."""

_NAMES = """
aaron abdul adam adrian ahmad ahmed aisha akira alan albert alejandro alex alexander alexandra ali
alice amanda amir amit amy ana andrea andreas andrew angela anil ann anna anne anthony antonio arjun
ashley barbara ben benjamin betty bob brandon brian bruno carl carla carlos carmen carol caroline
catherine charles charlie chen chloe chris christina christine christopher claire clara claudia dan
daniel dave david deborah deepak dennis diana diego dmitri donald donna dorothy edward elena
elizabeth ella emily emma eric erik erin ethan eva eve fatima felix fernando francesco francisco
frank fred gabriel gary george giovanni giulia giuseppe greg hannah hans harry hassan heidi helen
henry hiroshi hugo ian ibrahim igor ines ingrid irina isabel isabella ivan jack jacob james jane
janet jason javier jean jeff jeffrey jennifer jessica jim joao joe johann john jonas jonathan jorge
jose josé joseph joshua juan judy julia julie jürgen justin karen karl kate katherine kelly kenji
kenneth kevin kim kimberly klaus lars laura lea lee lena leo liam linda lisa luca lucas lucy luis
lukas manuel marco margaret maria maría marie mario mark marta martin mary matthew mehmet mei
melissa mia michael michelle miguel mike mohamed mohammed monika muhammad mustafa nancy natalia neha
nicholas nicole nina noah olga oliver olivia omar oscar pablo patricia patrick paul paula pedro
peter petra philip pierre piotr priya rachel rahul raj ravi rebecca richard robert ronald ruth ryan
sabine sam samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sharon simon sofia
sophia sophie stefan stephanie stephen steve steven susan sven thomas tim timothy tina tom tony
ursula uwe victor vladimir walter wei william wolfgang yuki yusuf zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
